"""Signal code for streams: causal, in constant memory, and the same however the input is cut."""
