// Package admission keeps expensive reads from taking what rides need.
package admission

// Gate admits one node's reads. Its zero value is ready.
type Gate struct{}
