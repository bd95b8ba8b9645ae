# Serves lasso_peers.py. Each line of input is "load", "save" or a tolerance to fit with, and is
# answered when that is done. The folder given as an argument holds arrays of float64.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)  # never end the path early

folder <- commandArgs(trailingOnly = TRUE)
read_array <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  if (line == "load") {
    y <- read_array("y")
    lambda <- read_array("lambda")
    if (file.exists(file.path(folder, "p"))) {
      p <- read_array("p")
      x <- sparseMatrix(read_array("i"), p = p, x = read_array("x"), index1 = FALSE,
                        dims = c(length(y), length(p) - 1))
    } else {
      x <- matrix(read_array("x"), length(y))
    }
  } else if (line == "save") {
    last <- length(fit$a0)
    writeBin(c(as.numeric(fit$beta[, last]), fit$a0[[last]]), file.path(folder, "weights"))
  } else {
    fit <- glmnet(x, y, "binomial", lambda = lambda, standardize = FALSE,
                  thresh = as.numeric(line), maxit = 1e8)
  }
  cat("done\n")
  flush(stdout())
}
