suppressMessages({
  library(caret)
  library(kernlab)
  library(rpart)
})
if (job$cores > 1) doParallel::registerDoParallel(cores = job$cores)

work <- function() {
  control <- trainControl(
    method = "cv", index = lapply(job$splits, `[[`, "fit"),
    indexOut = lapply(job$splits, `[[`, "held"), returnData = FALSE
  )
  unlist(lapply(job$models, function(model) {
    grid <- if (length(model$grid)) expand.grid(model$grid)
    train(x, y, method = model$method, tuneGrid = grid, trControl = control)$results$Accuracy
  }))
}
