"""Patient splits, the training loop and run folders."""
