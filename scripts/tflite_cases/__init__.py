"""Small TFLite files that each hold one operator."""
