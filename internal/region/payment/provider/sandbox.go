package provider

import "regexp"

var sandboxID = regexp.MustCompile(`^pi_[A-Z2-7]{26,}$`)

// FromSandbox reports whether an intent's ID is a sandbox's. Stripe's are in mixed case.
func FromSandbox(id string) bool { return sandboxID.MatchString(id) }
