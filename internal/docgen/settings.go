package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"

	"github.com/kinespan/kinespan/settings"
)

const settingsIntroduction = notice + `# Settings

All settings are environment variables, and an empty one counts as unset. Choices ignore letter case, sizes are
written as ` + "`1048576` or `1MiB`, and durations need a unit: `500ms`, `2m`" + `. Wrong settings are reported
all at once, by name, with exit code 2.

Credentials, region and endpoints come from the two SDKs' own chains and variables, such as
` + "`AWS_REGION`, `AWS_PROFILE`, `AWS_ENDPOINT_URL_KINESIS` and `GOOGLE_APPLICATION_CREDENTIALS`" + `.
[Deployment](deploy.md#credentials) shows how to do without keys.
`

func settingsPage() (string, error) {
	comments, err := fieldComments(root + "settings/settings.go")
	if err != nil {
		return "", err
	}
	var page strings.Builder
	page.WriteString(settingsIntroduction)
	for group := range reflect.TypeFor[settings.Settings]().Fields() {
		section(&page, group.Name, "Name", "Default", "Meaning")
		for field := range group.Type.Fields() {
			name, meaning := group.Tag.Get("envPrefix")+field.Tag.Get("env"), comments[group.Type.Name()+"."+field.Name]
			if meaning == "" {
				return "", fmt.Errorf("the field of %s has no comment", name)
			}
			row(&page, code(name), code(field.Tag.Get("envDefault")), meaning)
		}
	}
	return page.String(), nil
}

// fieldComments returns the comments of a file's struct fields, by Type.Field.
func fieldComments(path string) (map[string]string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	var typeName string
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			typeName = node.Name.Name
		case *ast.Field:
			for _, name := range node.Names {
				comments[typeName+"."+name.Name] = node.Doc.Text()
			}
		}
	}
	return comments, nil
}
