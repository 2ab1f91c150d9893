# Loads a job, sources a script that defines work(), times it, and prints the result as JSON.
arguments <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::read_json(
  file.path(arguments[1], "job.json"), simplifyVector = TRUE, simplifyDataFrame = FALSE
)
path <- file.path(arguments[1], "table")
table <- matrix(readBin(path, "double", file.size(path) / 8), nrow = job$rows)
x <- table[, -1, drop = FALSE]
colnames(x) <- paste0("x", seq_len(ncol(x)))
y <- if (job$classes) factor(paste0("c", table[, 1])) else table[, 1]
rm(table)

score <- function(truth, predicted) {
  if (job$classes) mean(truth == predicted) else sqrt(mean((truth - predicted)^2))
}

source(arguments[2])
seconds <- system.time(answers <- work())[["elapsed"]]
result <- list(seconds = jsonlite::unbox(seconds), answers = as.vector(answers))
cat("\n", jsonlite::toJSON(result, digits = NA), "\n", sep = "")
