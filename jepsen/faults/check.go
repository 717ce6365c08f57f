package faults

// Check reports why a bed could not run the schedule, without starting one.
func (s Schedule) Check(privileged bool) error {
	_, err := s.plan(privileged)
	return err
}
