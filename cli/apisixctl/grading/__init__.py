"""The parts of `grade`: reading prompts, asking the instances and scoring their answers."""
