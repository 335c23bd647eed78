package tripfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseFare(t *testing.T) {
	for text, want := range map[string]float64{
		"12": 12, "$12.25": 12.25, "12,5 €": 12.5, "USD 7": 7, ".5": 0.5, "$.50": 0.5, "Rs.50": 50, "0,125": 0.125,
		"$1,204.50": 1204.5, "1.204,50": 1204.5, "1\u00a0204,50": 1204.5, "1'204.50": 1204.5, "₹1,20,400.50": 120400.5,
		"1.204,500": 1204.5, "1,204.500": 1204.5, "1.25E+01": 12.5,
		"-5": 0, "-$5": 0, "$-5": 0, "($5.00)": 0, "5.00-": 0, "−5": 0, "": 0, "n/a": 0, "1.2.3": 0, "5 or 6": 0,
	} {
		assert.Equal(t, want, parseFare(text, false), "%q among decimal points", text)
		assert.Equal(t, want, parseFare(text, true), "%q among decimal commas", text)
	}
}

func TestCoordinatesSettleAnAmbiguousFare(t *testing.T) {
	f := mustRead(t, "start_lat;start_lon;end_lat;end_lon;fare\n"+
		"1.5;2;3;4;1,250\n1.5;2;3;4;1.250\n1,5;2;3;4;1,250\n1,5;2;3;4;1.250\n", Options{})
	var fares []float64
	for _, trip := range f.Trips {
		fares = append(fares, trip.Fare)
	}
	assert.Equal(t, []float64{1250, 1.25, 1.25, 1250}, fares)
}
