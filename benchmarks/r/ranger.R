library(ranger)

work <- function() {
  by_split <- sapply(job$splits, function(split) {
    fit_x <- x[split$fit, ]
    held_x <- x[split$held, ]
    sapply(job$mtry, function(mtry) {
      forest <- ranger(
        x = fit_x, y = y[split$fit], num.trees = job$trees, mtry = mtry, min.bucket = job$leaf,
        min.node.size = 2 * job$leaf - 1, oob.error = FALSE, num.threads = job$cores,
        verbose = FALSE
      )
      score(y[split$held], predict(forest, held_x, num.threads = job$cores)$predictions)
    })
  })
  rowMeans(matrix(by_split, nrow = length(job$mtry)))
}
