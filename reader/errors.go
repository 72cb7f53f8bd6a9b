package reader

import (
	"crypto/tls"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	codeNotFound        = "ResourceNotFoundException"
	codeInUse           = "ResourceInUseException"
	codeInvalidArgument = "InvalidArgumentException"
	codeExpiredIterator = "ExpiredIteratorException"
)

var (
	errIncomplete = errors.New("the reply is incomplete")
	errStalled    = errors.New("no reply in time")
)

// fatal marks an error that is not to be retried, whatever it wraps.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// secretTail matches the ends of error texts that hold credentials: AWS quotes the headers of a request whose
// signature is wrong, session token included, and the SDK quotes what a credential_process has printed.
var secretTail = regexp.MustCompile(`(?is)(the canonical string|x-amz-security-token|parse failed of process output).*`)

// redacted is an error whose text is safe to show.
type redacted struct{ error }

func (r redacted) Error() string {
	return secretTail.ReplaceAllString(r.error.Error(), "$1 [left out]")
}
func (r redacted) Unwrap() error { return r.error }

// errorCode returns the service's name for err, if it has one.
func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// throttled reports whether a call has only come too soon. A shard is in use for 5 s after
// another worker has subscribed to it.
func throttled(err error) bool {
	code := errorCode(err)
	_, ok := retry.DefaultThrottleErrorCodes[code]
	return ok || code == "KMSThrottlingException" || code == codeInUse
}

// remedy says what a person must do about err. It is empty if err should pass by itself.
func remedy(err error) string {
	code := errorCode(err)
	status := 0
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = reply.HTTPStatusCode()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case throttled(err), status >= http.StatusInternalServerError:
		return ""
	case untrusted:
		return "check the endpoint, or set AWS_CA_BUNDLE to a file with its certificate authority"
	case strings.Contains(err.Error(), "get identity: "): // the SDK gives this failure no type
		return "provide AWS credentials (a role for the pod, AWS_PROFILE, or AWS_ACCESS_KEY_ID and " +
			"AWS_SECRET_ACCESS_KEY) that may assume KINESIS_ROLE_ARN, if that is set"
	case strings.HasPrefix(code, "KMS"):
		return "enable the stream's KMS key and allow kms:Decrypt on it"
	case strings.HasPrefix(code, "AccessDenied"):
		return "allow kinesis:DescribeStreamSummary, ListShards, GetShardIterator and GetRecords on the stream, " +
			"and for KINESIS_CONSUMER also DescribeStreamConsumer, RegisterStreamConsumer and SubscribeToShard"
	case strings.HasPrefix(code, "ExpiredToken"):
		return "renew the AWS credentials, or use a role, whose credentials renew themselves"
	case code == "UnrecognizedClientException", code == "InvalidClientTokenId", strings.Contains(code, "Signature"),
		strings.HasPrefix(code, "MissingAuthenticationToken"),
		status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "check the AWS credentials, the region and this machine's clock"
	case code == codeInvalidArgument, code == "ValidationException", code == "UnknownOperationException",
		status == http.StatusNotFound:
		return "check KINESIS_STREAM, KINESIS_CONSUMER, the endpoint and this machine's clock"
	}
	return ""
}
