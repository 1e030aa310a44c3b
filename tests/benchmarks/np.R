# Usage: Rscript np.R DATA.csv METHOD KERNEL. Prints the seconds that np takes to select, a and b.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(np))
options(np.messages = FALSE)
data <- read.csv(arguments[1])
time <- system.time(
  chosen <- npcdensbw(
    xdat = data$x, ydat = data$y,
    bwmethod = arguments[2], cxkertype = arguments[3], cykertype = arguments[3]
  )
)
cat(sprintf("%.17g", c(time[["elapsed"]], chosen$xbw, chosen$ybw)))
