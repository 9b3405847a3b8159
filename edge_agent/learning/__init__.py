"""Fine-tune a network on a till, without torch."""
