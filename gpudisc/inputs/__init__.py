"""The one boundary: arrays, frames, labels and weights, checked and converted."""
