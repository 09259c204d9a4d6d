"""The process that does a queue's runs on another computer."""
