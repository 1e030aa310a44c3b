# Usage: Rscript np_several.R DATA.csv METHOD KERNEL. Prints the CPU seconds that np takes to select,
# its criterion, and the bandwidths. A column whose name starts with g is a category, one with o is
# ordered, and the last is y.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(np))
options(np.messages = FALSE)
data <- read.csv(arguments[1])
x <- data[-ncol(data)]
for (name in names(x)) {
  if (startsWith(name, "g")) x[[name]] <- factor(x[[name]])
  if (startsWith(name, "o")) x[[name]] <- ordered(x[[name]])
}
time <- system.time(
  chosen <- npcdensbw(
    xdat = x, ydat = data[ncol(data)],
    bwmethod = arguments[2], cxkertype = arguments[3], cykertype = arguments[3]
  )
)
cat(sprintf("%.17g", c(time[["user.self"]], chosen$fval, chosen$xbw, chosen$ybw)))
