"""Looking at commits, with no checkout and no index. jj's commits are git's too, so this serves both."""
