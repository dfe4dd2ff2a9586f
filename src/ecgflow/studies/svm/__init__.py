"""Boardman's SVM study: which part of a wave matters, and how sure the answer is."""
