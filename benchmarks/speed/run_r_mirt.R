suppressMessages(library(mirt))
given <- commandArgs(TRUE)
rows <- matrix(readBin(given[1], "integer", file.size(given[1]), size = 1), ncol = as.integer(given[2]), byrow = TRUE)
group <- factor(rows[, 1])
answers <- rows[, -1]
answers[answers < 0] <- NA
colnames(answers) <- paste0("I", seq_len(ncol(answers)))
type <- c("2pl" = "2PL", "3pl" = "3PL", grm = "graded")[[given[3]]]

slopes <- function(items) items[, "a1"]
if (given[4] == "wle") {
  values <- mirt(answers[1:5000, ], 1, type, verbose = FALSE)
  work <- function() fscores(values, method = "WLE", response.pattern = answers)[, "F1"]
} else if (nlevels(group) > 1) {
  shared <- c(colnames(answers), "free_means", "free_var")
  work <- function() {
    fit <- multipleGroup(answers, 1, group, type, invariance = shared, SE = TRUE, verbose = FALSE)
    slopes(coef(fit, simplify = TRUE)[[1]]$items)
  }
} else {
  work <- function() slopes(coef(mirt(answers, 1, type, SE = TRUE, verbose = FALSE), simplify = TRUE)$items)
}
cat("started\n")
flush(stdout())
seconds <- system.time(result <- work())[["elapsed"]]
cat(seconds, head(result, 1000), "\n")
