"""Times cbam beside its peers. See docs/performance.md."""
