"""Putting right what a dead holder, an interrupted command or a power cut has left."""
