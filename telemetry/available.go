package telemetry

// Available returns the memory that this process can still be given, and the most that there is, within its control groups.
func Available() (available, total uint64, err error) {
	used, total, err := readMeminfo("/proc")
	available, total = withinCgroups("/proc", "/sys", total-used, total)
	return available, total, err
}
