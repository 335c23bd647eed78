// Command protoc-gen-reference is the protoc plugin that writes
// docs/reference/api.md. Its parameter routes=FILE names the HTTP rules.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

const preamble = `<!-- Code generated from proto/ by make generate. DO NOT EDIT. -->

# API reference

Package ` + "`onecab.v1`" + `, over gRPC and as HTTP/JSON. The [backend guide](../backend-guide.md) shows it in use and lists the errors; [openapi.swagger.json](openapi.swagger.json) describes the HTTP side to tools.

Fields have their JSON names here. Over HTTP, those that are not in the path go in the body of a POST or the query of a GET. In JSON an int64 is a string, and a Timestamp is RFC 3339 text.`

func main() {
	var flags flag.FlagSet
	rules := flags.String("routes", "", "the file of HTTP rules")
	protogen.Options{ParamFunc: flags.Set}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		routes, err := readRoutes(*rules)
		if err != nil {
			return err
		}
		return page{plugin.NewGeneratedFile("api.md", ""), routes}.write(plugin.Files)
	})
}

// readRoutes returns each method's verb and path.
func readRoutes(file string) (map[protoreflect.FullName]string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var service struct {
		HTTP struct {
			Rules []struct{ Selector, Get, Post string }
		}
	}
	err = yaml.Unmarshal(data, &service)
	routes := map[protoreflect.FullName]string{}
	for _, rule := range service.HTTP.Rules {
		for verb, path := range map[string]string{"GET": rule.Get, "POST": rule.Post} {
			if path != "" {
				routes[protoreflect.FullName(rule.Selector)] = verb + " " + path
			}
		}
	}
	return routes, err
}

type page struct {
	*protogen.GeneratedFile
	routes map[protoreflect.FullName]string
}

func (p page) write(files []*protogen.File) error {
	var (
		services []*protogen.Service
		messages []*protogen.Message
		enums    []*protogen.Enum
	)
	for _, f := range files {
		if f.Generate {
			services, messages, enums = append(services, f.Services...), append(messages, f.Messages...), append(enums, f.Enums...)
		}
	}
	for i := 0; i < len(messages); i++ { // nested types join the end
		messages, enums = append(messages, messages[i].Messages...), append(enums, messages[i].Enums...)
	}
	slices.SortFunc(services, func(a, b *protogen.Service) int { return cmp.Compare(name(a.Desc), name(b.Desc)) })
	slices.SortFunc(messages, func(a, b *protogen.Message) int { return cmp.Compare(name(a.Desc), name(b.Desc)) })
	slices.SortFunc(enums, func(a, b *protogen.Enum) int { return cmp.Compare(name(a.Desc), name(b.Desc)) })

	p.P(preamble)
	p.P()
	for _, s := range services {
		p.P("- ", link(s.Desc))
	}
	p.P("- [Messages](#messages)\n- [Enums](#enums)")
	for _, s := range services {
		if err := p.service(s); err != nil {
			return err
		}
	}
	p.P("\n## Messages")
	for _, m := range messages {
		if !m.Desc.IsMapEntry() {
			p.message(m)
		}
	}
	p.P("\n## Enums")
	for _, e := range enums {
		p.heading("###", e.Desc, e.Comments)
		p.table("Value", "Meaning")
		for _, v := range e.Values {
			p.row(code(v.Desc.Name()), prose(v.Comments))
		}
	}
	return nil
}

func (p page) service(s *protogen.Service) error {
	p.heading("##", s.Desc, s.Comments)
	p.table("Method", "HTTP", "Takes and gives", "Does")
	for _, m := range s.Methods {
		route, ok := p.routes[m.Desc.FullName()]
		if !ok {
			return fmt.Errorf("%s has no GET or POST route", m.Desc.FullName())
		}
		for _, f := range m.Input.Fields {
			route = strings.ReplaceAll(route, "{"+string(f.Desc.Name())+"}", "{"+f.Desc.JSONName()+"}")
		}
		gives := link(m.Output.Desc)
		if m.Desc.IsStreamingServer() {
			gives = "stream of " + gives
		}
		p.row(string(m.Desc.Name()), code(route), link(m.Input.Desc)+" → "+gives, prose(m.Comments))
	}
	return nil
}

func (p page) message(m *protogen.Message) {
	p.heading("###", m.Desc, m.Comments)
	if len(m.Fields) == 0 {
		p.P("\nIt has no fields.")
		return
	}
	p.table("Field", "Type", "Notes")
	for _, f := range m.Fields {
		p.row(code(f.Desc.JSONName()), typeOf(f.Desc), prose(f.Comments))
	}
}

func (p page) heading(level string, d protoreflect.Descriptor, comments protogen.CommentSet) {
	p.P("\n", level, " ", name(d))
	if text := prose(comments); text != "" {
		p.P("\n", text)
	}
}

func (p page) table(columns ...string) {
	p.P()
	p.row(columns...)
	p.P("|", strings.Repeat("---|", len(columns)))
}

func (p page) row(cells ...string) { p.P("| ", strings.Join(cells, " | "), " |") }

func typeOf(f protoreflect.FieldDescriptor) string {
	kind := f.Kind().String()
	switch {
	case f.IsMap():
		return "map of " + typeOf(f.MapKey()) + " to " + typeOf(f.MapValue())
	case f.Message() != nil:
		kind = link(f.Message())
	case f.Enum() != nil:
		kind = link(f.Enum())
	}
	if f.IsList() {
		return "list of " + kind
	}
	return kind
}

func name(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

func link(d protoreflect.Descriptor) string {
	if d.ParentFile().Package() == "google.protobuf" {
		return name(d)
	}
	return fmt.Sprintf("[%s](#%s)", name(d), strings.ToLower(strings.ReplaceAll(name(d), ".", "")))
}

func code[S ~string](text S) string { return "`" + string(text) + "`" }

// prose puts a comment on one line, fit for a table's cell.
func prose(c protogen.CommentSet) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(string(c.Leading+c.Trailing)), " "), "|", `\|`)
}
