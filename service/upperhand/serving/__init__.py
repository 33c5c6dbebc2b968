"""From a call to its answer: dispatcher, batcher, commands, lua/serve.lua, then replies."""
