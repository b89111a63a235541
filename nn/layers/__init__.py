"""Layers, by family. Each writes only its forward pass; the engine finds the gradients."""
