suppressMessages(library(caret))

work <- function() length(findCorrelation(cor(x), cutoff = 0.9, exact = job$exact))
