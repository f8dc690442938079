"""c(x, y): once for one row, once for columns."""
