"""Models and studies as files, and back."""
