# The lr_gpu program.
