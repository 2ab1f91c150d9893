suppressMessages(library(glmnet))

work <- function() {
  by_split <- parallel::mclapply(job$splits, mc.cores = job$cores, function(split) {
    path <- glmnet(x[split$fit, ], y[split$fit], alpha = job$mixture, lambda = job$penalties)
    sqrt(colMeans((predict(path, x[split$held, ]) - y[split$held])^2))
  })
  rowMeans(do.call(cbind, by_split))
}
