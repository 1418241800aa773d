"""The two pipelines. Each joins its science to the shared search and training code."""
