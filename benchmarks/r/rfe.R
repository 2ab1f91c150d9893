suppressMessages({
  library(caret)
  library(MASS)
})
if (job$cores > 1) doParallel::registerDoParallel(cores = job$cores)

work <- function() {
  control <- rfeControl(
    functions = ldaFuncs, method = "cv", index = lapply(job$splits, `[[`, "fit"),
    indexOut = lapply(job$splits, `[[`, "held")
  )
  result <- suppressWarnings(rfe(as.data.frame(x), y, sizes = seq_len(ncol(x)), rfeControl = control))
  result$results$Accuracy
}
