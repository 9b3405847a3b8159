"""`paper-cnn` on a till. It judges a signature with no references, so it never gives a verdict."""
