"""What pen and image models share: embedding, matching, episodes and fine-tuning."""
