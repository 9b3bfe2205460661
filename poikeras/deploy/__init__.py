"""The SavedModel export, the embedded server, the gRPC client, and scoring in bulk."""
