package console_test

import (
	"regexp"
	"testing"

	"github.com/chromedp/chromedp/kb"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestFaresAreInISOMinorUnits(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 1})
	p := open(t, c, tc.India)
	for code, want := range map[string]string{"IQD": "IQD 1,234.567", "IRR": "IRR 12,345.67", "USD": "$12,345.67", "JPY": "¥1,234,567"} {
		req := tc.Request("bom", code, "key")
		req.EstimatedFare = &onecabv1.Money{CurrencyCode: code, AmountMinor: 1_234_567}
		p.submit("#booking-id", c.In(tc.India).Send(req).GetId())
		p.await("#timeline dl", regexp.QuoteMeta("Fare "+want+", estimated"))
		p.keys("#booking form button", kb.Enter)
	}
}
