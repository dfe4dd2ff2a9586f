"""Train and test the network that names beats and rhythms, from every kind of label."""
