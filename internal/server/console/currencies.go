package console

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/onecab/onecab/internal/core/money"
)

// serveCurrencies gives the page money.Decimals as a module.
func serveCurrencies(w http.ResponseWriter) {
	unusual, _ := json.Marshal(money.UnusualDecimals()) // text and numbers cannot fail
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	_, _ = fmt.Fprintf(w, "export const decimals = (code) => (%s)[code] ?? %d;\n", unusual, money.UsualDecimals)
}
