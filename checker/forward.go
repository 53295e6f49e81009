package checker

func (t *trial) testForward() {}
