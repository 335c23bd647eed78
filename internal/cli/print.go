package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/client"
)

// object is a JSON result. Its values may be protobuf messages, or lists of them.
type object map[string]any

// message marshals a protobuf message as the HTTP API does.
type message struct{ proto.Message }

func (m message) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}

func messages[M proto.Message](list []M) []message {
	wrapped := make([]message, len(list))
	for i, m := range list {
		wrapped[i] = message{m}
	}
	return wrapped
}

// page is text whose tab-separated cells line up.
type page struct{ io.Writer }

func (p page) line(format string, args ...any) {
	_, _ = fmt.Fprintln(p, inert(fmt.Sprintf(format, args...)))
}

// print writes the command's result: value as JSON, or what text says.
func (a *app) print(value any, text func(page)) error {
	a.printed = true
	if a.output == "json" {
		encoder := json.NewEncoder(a.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	return tabulate(a.out, text)
}

func tabulate(out io.Writer, text func(page)) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	text(page{table})
	return table.Flush()
}

// notef writes previews, progress and warnings, which are no part of the result.
func (a *app) notef(format string, args ...any) { page{a.errOut}.line(format, args...) }

func (a *app) noteUnanswered(failures map[string]error) []string {
	regions := slices.Sorted(maps.Keys(failures))
	for _, region := range regions {
		a.notef("%s did not answer: %v", region, failures[region])
	}
	return append([]string{}, regions...)
}

func (a *app) noteMissing(regions []string) {
	if len(regions) > 0 {
		a.notef("The latest from %s may be missing.", strings.Join(regions, " and "))
	}
}

func (a *app) printError(err error) {
	result := object{"message": inert(err.Error())} // JSON escapes only some controls
	a.notef("onecab: %v", err)
	if failure, ok := errors.AsType[*client.Error](err); ok {
		result["reason"], result["metadata"] = failure.Reason, failure.Details
		if address := failure.Details[apierror.OwnerAddress]; address != "" {
			a.notef("The owner is at %s (gRPC) and %s.", address, failure.Details[apierror.OwnerHTTPAddress])
		}
		if failure.MayHaveTakenEffect && failure.IdempotencyKey != "" {
			result["idempotencyKey"] = failure.IdempotencyKey
			a.notef("The ride may have been booked. To find out, repeat the command with --key %s", plain(failure.IdempotencyKey))
		}
	}
	if a.output == "json" && !a.printed {
		_ = a.print(object{"error": result}, nil) // the error is on standard error too
	}
}

// inert spells out whatever would act on the terminal, other than newlines and
// tabs. Errors need it: any of them may repeat a file's or a caller's text.
func inert(text string) string {
	var out strings.Builder
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if text = text[size:]; char != "\n" && char != "\t" && !printable(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		out.WriteString(char)
	}
	return out.String()
}

// plain quotes users' text that would otherwise act on the terminal or the layout.
func plain(text string) string {
	if !printable(text) {
		return strconv.Quote(text)
	}
	return text
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func clock(t *timestamppb.Timestamp) string { return t.AsTime().Format("2006-01-02 15:04:05Z") }

func ago(t *timestamppb.Timestamp) time.Duration {
	return time.Since(t.AsTime()).Round(100 * time.Millisecond)
}
