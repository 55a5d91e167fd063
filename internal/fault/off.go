//go:build !faults

package fault

// Enabled says whether this build has the seam.
const Enabled = false
