# Serves bench/path_peers.py. The arguments are "peer n p count folds tolerance path". The file holds
# X by columns, y and the values of lambda. It is overwritten with the CPU seconds of the whole path
# and of the folds' paths, and then the whole path's slopes. A tolerance of 0 is the peer's default.
words <- commandArgs(TRUE)
sizes <- as.integer(words[2:5]); n <- sizes[1]; p <- sizes[2]; folds <- sizes[4]
tolerance <- as.numeric(words[6])
numbers <- readBin(words[7], "double", n * (p + 1) + sizes[3])
X <- matrix(numbers[seq_len(n * p)], n); y <- numbers[n * p + seq_len(n)]
lambda <- tail(numbers, sizes[3])
or_default <- function(default) if (tolerance > 0) tolerance else default
invisible(suppressMessages(loadNamespace(sub("_.*", "", words[1]))))

path <- switch(words[1],
  glmnet = function(X, y) as.matrix(coef(glmnet::glmnet(
    X, y, lambda = lambda, standardize = FALSE, thresh = or_default(1e-7)))),
  # hqreg divides Huber's loss by k, and its check loss is half the absolute loss.
  hqreg_huber = function(X, y) hqreg::hqreg_raw(
    X, y, "huber", gamma = 1.5, lambda = lambda / 1.5, eps = or_default(1e-7))$beta,
  hqreg_absolute = function(X, y) hqreg::hqreg_raw(
    X, y, "quantile", lambda = lambda / 2, eps = or_default(1e-7))$beta,
  ncvreg = function(X, y) ncvreg::ncvreg(
    X, y, penalty = "SCAD", lambda = lambda, eps = or_default(1e-4), max.iter = 1e6,
    convex = FALSE, returnX = FALSE)$beta)

cpu <- function() sum(proc.time()[1:2])
whole <- path(X, y)
count <- 0; start <- cpu()
while (folds > 0 && cpu() - start < 0.3) {
  path(X, y)
  for (fold in seq_len(folds) - 1) {
    out <- (seq_len(n) - 1) %% folds == fold
    colMeans(abs(y[out] - cbind(1, X[out, ]) %*% path(X[!out, ], y[!out])))
  }
  count <- count + 1
}
writeBin(c((cpu() - start) / count, whole[-1, ]), words[7])
