# Serves bench/quantreg.py. Each input line is "method n p level lambda eps path". The file holds
# X by columns and then y, and is overwritten with the CPU seconds of one fit and its coefficients.
suppressMessages(library(quantreg))
cat(extSoftVersion()[["BLAS"]], "\n")
input <- file("stdin", "r")
cpu <- function() sum(proc.time()[1:2])

while (length(line <- readLines(input, 1))) {
  words <- strsplit(line, "\t")[[1]]
  n <- as.integer(words[2]); p <- as.integer(words[3])
  level <- as.numeric(words[4]); lambda <- as.numeric(words[5]); eps <- as.numeric(words[6])
  numbers <- readBin(words[7], "double", n * (p + 1))
  X <- matrix(head(numbers, n * p), n); y <- tail(numbers, n)
  fit <- switch(words[1],
    rq.fit.lasso = function() rq.fit.lasso(X, y, level, rep(lambda, p), eps = eps),
    rq.fit.fnb = function() rq.fit.fnb(X, y, level, eps = eps),
    rq.fit.pfn = function() rq.fit.pfn(X, y, level, eps = eps),
    rq.fit.br = function() rq.fit.br(X, y, level))
  set.seed(1)
  count <- 0; start <- cpu()
  # R's clock ticks in milliseconds, so a quick fit is repeated.
  while (cpu() - start < 0.03) {
    coef <- tryCatch(suppressWarnings(fit())$coefficients, error = function(e) rep(NaN, p))
    count <- count + 1
  }
  writeBin(c((cpu() - start) / count, as.numeric(coef)), words[7])
  cat("done\n")
}
