"""An agent over HTTP, for callers in any language. It needs the `service` extra."""
