package rig

import (
	"slices"
	"testing"
	"time"
)

// Median is in milliseconds.
func Median(samples []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(samples))[len(samples)/2].Microseconds()) / 1000
}

// ReportMedian reports the median of sample, which times itself and runs at least n times.
func ReportMedian(b *testing.B, unit string, n int, sample func() time.Duration) {
	var samples []time.Duration
	for b.Loop() {
		for range n {
			samples = append(samples, sample())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(Median(samples), unit)
}

// Report prints a row of figures that have been measured already, by their units.
func Report(b *testing.B, name string, figures map[string]float64) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for unit, figure := range figures {
			b.ReportMetric(figure, unit)
		}
	})
}
