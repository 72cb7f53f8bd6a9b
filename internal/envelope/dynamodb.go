package envelope

import (
	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/version"
)

const dynamoDBChange = "a DynamoDB change"

var (
	dynamoDBOps = map[string]Op{"INSERT": Insert, "MODIFY": Update, "REMOVE": Delete, "SNAPSHOT": Snapshot}

	errAttribute = notA(dynamoDBChange, `an attribute is not a typed value such as {"S": "text"}`)
)

func (d *Decoder) dynamoDB(e *Event) (err error) {
	change := e.Value.Get("dynamodb")
	e.Op, e.Table, e.AbsentIsNull = dynamoDBOps[string(textOf(e.Value.Get("eventName")))], textOf(e.Value.Get("tableName")), true
	if e.Op == "" {
		return notA(dynamoDBChange, "its eventName is not INSERT, MODIFY, REMOVE or SNAPSHOT")
	}
	image := change.Get("NewImage")
	if e.Op == Delete {
		if image = change.Get("OldImage"); !image.Present() {
			image = change.Get("Keys")
		}
	}
	if image.Kind() != jsontree.Object {
		return notA(dynamoDBChange, "it has no dynamodb.NewImage, or no dynamodb.Keys for a REMOVE")
	}
	if e.Version, err = d.dynamoDBVersion(change, e.Op); err != nil {
		return err
	}
	e.Value, err = d.addAttributes(nil, image)
	return err
}

// dynamoDBVersion returns the change's time. Records need not name its unit, but any time from 1973 to 5138
// has another number of digits in each.
func (d *Decoder) dynamoDBVersion(change jsontree.Value, op Op) ([]byte, error) {
	count, ok := decimal.Parse(change.Get("ApproximateCreationDateTime").Text())
	precision := change.Get("ApproximateCreationDateTimePrecision")
	unit := instant.Seconds
	switch {
	case precision.Is("MICROSECOND"):
		unit = instant.Microseconds
	case precision.Is("MILLISECOND"):
		unit = instant.Milliseconds
	case count.WholeDigits() > 14:
		unit = instant.Microseconds
	case count.WholeDigits() > 11:
		unit = instant.Milliseconds
	}
	at, err := instant.FromCount(count, unit)
	if !ok || err != nil {
		return nil, notA(dynamoDBChange, "its dynamodb.ApproximateCreationDateTime is missing or is not a time")
	}
	d.version = version.End(version.AppendTime(d.version[:0], at), op == Snapshot)
	return d.version, nil
}

// addAttributes adds an object or array of typed values as plain JSON.
func (d *Decoder) addAttributes(name []byte, attributes jsontree.Value) (jsontree.Value, error) {
	opened := d.tree.Open(name, attributes.Kind())
	for attribute := range attributes.Children() {
		if attribute.Kind() != jsontree.Object || len(attribute) == 1 {
			return nil, errAttribute
		}
		typed, more := attribute[1:].Cut()
		if len(more) > 0 || !d.addTyped(attribute.Name(), typed.Name(), typed) {
			return nil, errAttribute
		}
	}
	return d.tree.Close(opened), nil
}

func (d *Decoder) addTyped(name, typeName []byte, v jsontree.Value) bool {
	switch kind := v.Kind(); string(typeName) {
	case "S", "B":
		d.tree.Add(name, jsontree.String, v.Text())
		return kind == jsontree.String
	case "N":
		number, ok := decimal.Parse(v.Text())
		d.scratch = number.AppendJSON(d.scratch[:0])
		d.tree.Add(name, jsontree.Number, d.tree.Keep(d.scratch))
		return ok
	case "BOOL":
		d.tree.Add(name, jsontree.Bool, v.Text())
		return kind == jsontree.Bool
	case "NULL":
		d.tree.Add(name, jsontree.Null, nil)
		return true
	case "M", "L":
		_, err := d.addAttributes(name, v)
		return err == nil && (typeName[0] == 'M' && kind == jsontree.Object || typeName[0] == 'L' && kind == jsontree.Array)
	case "SS", "NS", "BS":
		opened := d.tree.Open(name, jsontree.Array)
		for element := range v.Children() {
			if !d.addTyped(nil, typeName[:1], element) {
				return false
			}
		}
		d.tree.Close(opened)
		return kind == jsontree.Array
	default:
		return false
	}
}
