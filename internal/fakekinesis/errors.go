package fakekinesis

import (
	"fmt"
	"net/http"
)

// Code is the name of an AWS error.
type Code string

// The errors of Kinesis. A Fault may use any other name too.
const (
	AccessDenied       Code = "AccessDeniedException"
	DryRunOperation    Code = "DryRunOperationException"
	ExpiredIterator    Code = "ExpiredIteratorException"
	ExpiredNextToken   Code = "ExpiredNextTokenException"
	InternalFailure    Code = "InternalFailureException" // status 500
	InvalidArgument    Code = "InvalidArgumentException"
	KMSAccessDenied    Code = "KMSAccessDeniedException"
	KMSDisabled        Code = "KMSDisabledException"
	KMSInvalidState    Code = "KMSInvalidStateException"
	KMSNotFound        Code = "KMSNotFoundException"
	KMSOptInRequired   Code = "KMSOptInRequired"
	KMSThrottling      Code = "KMSThrottlingException"
	LimitExceeded      Code = "LimitExceededException"
	ResourceInUse      Code = "ResourceInUseException"
	ResourceNotFound   Code = "ResourceNotFoundException"
	Serialization      Code = "SerializationException"
	ServiceUnavailable Code = "ServiceUnavailable" // status 503
	ThroughputExceeded Code = "ProvisionedThroughputExceededException"
	UnknownOperation   Code = "UnknownOperationException"
	Validation         Code = "ValidationException"
)

func (c Code) status() int {
	switch c {
	case InternalFailure:
		return http.StatusInternalServerError
	case ServiceUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}

// apiError is an error as it goes over the wire.
type apiError struct {
	Code    Code   `json:"__type"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return string(e.Code) + ": " + e.Message }

func (c Code) errorf(format string, args ...any) error {
	return &apiError{c, fmt.Sprintf(format, args...)}
}
