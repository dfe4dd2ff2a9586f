"""Beat classification with and without topology (Dindin, Umeda and Chazal)."""
