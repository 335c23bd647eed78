// Package sim is a seeded simulation of three regions. It drives the ledger's own
// commands and the payment steps through cuts, delays, crashes, clock skew, handovers
// and failovers, and checks the product's promises. It consists of tests; see
// docs/simulation.md.
package sim
