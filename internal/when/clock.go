package when

import "time"

// Now is the wall clock. It carries no monotonic reading, which can stand still
// while the machine sleeps.
func Now() time.Time { return time.Now().Round(0) }
