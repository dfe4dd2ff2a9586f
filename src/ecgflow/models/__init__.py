"""Networks and estimators, and how they are saved."""
