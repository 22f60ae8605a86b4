# Serves bench/example.py: the study of data/examples/sparse.toml as an R script would run it.
# The arguments are "replications path estimator...". It writes a CSV file with a row for each fit.
words <- commandArgs(TRUE)
n <- 100; p <- 400; beta <- c(3, 1.5, 0, 0, 2, rep(0, p - 5))
root <- chol(0.5^abs(outer(1:p, 1:p, "-"))); fold <- (seq_len(n) - 1) %% 5 + 1
noises <- list(normal = function() rnorm(n), "t(1.5)" = function() rt(n, 1.5),
               "log-normal" = function() exp(1.2 * rnorm(n)) - exp(0.72))
robust <- function(X, y, ...) hqreg::cv.hqreg(X, y, ..., FUN = "hqreg_raw", nlambda = 50,
                                              lambda.min = 0.01, fold.id = fold, type.measure = "mae")
estimators <- list(
  "lasso, fixed" = function(X, y) coef(glmnet::glmnet(X, y, lambda = 0.3, standardize = FALSE)),
  lasso = function(X, y) {
    top <- max(abs(crossprod(X, y - mean(y)))) / n
    coef(glmnet::cv.glmnet(X, y, lambda = top * 0.01^(0:49 / 49), foldid = fold, thresh = 1e-10,
                           type.measure = "mae", standardize = FALSE), s = "lambda.min")
  },
  "Huber lasso" = function(X, y) {
    fits <- lapply(c(0.7, 1.5, 4), function(k) robust(X, y, gamma = k))
    coef(fits[[which.min(sapply(fits, function(fit) min(fit$cve)))]], lambda = "lambda.min")
  },
  "absolute lasso" = function(X, y) coef(robust(X, y, method = "quantile"), lambda = "lambda.min"),
  SCAD = function(X, y) coef(ncvreg::cv.ncvreg(X, y, penalty = "SCAD", nlambda = 50,
                                               lambda.min = 0.01, fold = fold)))

set.seed(1)
rows <- list()
for (noise in names(noises)) for (replication in seq_len(as.integer(words[1]))) {
  X <- matrix(rnorm(n * p), n) %*% root; y <- drop(X %*% beta) + noises[[noise]]()
  for (name in words[-(1:2)]) {
    loadNamespace("glmnet")
    start <- sum(proc.time()[1:2])
    invisible(capture.output(b <- as.numeric(suppressWarnings(estimators[[name]](X, y)))[-1]))
    rows[[length(rows) + 1]] <- data.frame(
      estimator = name, noise = noise, seconds = sum(proc.time()[1:2]) - start,
      risk = sum((root %*% (b - beta))^2) / p, l2_norm = sqrt(sum((b - beta)^2)),
      l1_error = sum(abs(b - beta)), true_positives = sum(b != 0 & beta != 0),
      false_positives = sum(b != 0 & beta == 0))
  }
}
write.csv(do.call(rbind, rows), words[2], row.names = FALSE)
