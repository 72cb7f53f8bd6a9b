import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.google.cloud.spanner.DatabaseId;
import com.google.cloud.spanner.Mutation;
import com.google.cloud.spanner.ValueBinder;
import java.io.IOException;
import java.net.URI;
import org.apache.beam.sdk.Pipeline;
import org.apache.beam.sdk.extensions.gcp.auth.NoopCredentialFactory;
import org.apache.beam.sdk.extensions.gcp.options.GcpOptions;
import org.apache.beam.sdk.io.aws2.kinesis.KinesisIO;
import org.apache.beam.sdk.io.aws2.kinesis.KinesisRecord;
import org.apache.beam.sdk.io.aws2.options.AwsOptions;
import org.apache.beam.sdk.io.gcp.spanner.MutationGroup;
import org.apache.beam.sdk.io.gcp.spanner.SpannerIO;
import org.apache.beam.sdk.options.PipelineOptions;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.sdk.transforms.DoFn;
import org.apache.beam.sdk.transforms.ParDo;
import org.joda.time.Duration;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;
import software.amazon.awssdk.regions.Region;
import software.amazon.kinesis.common.InitialPositionInStream;

/** The benchmark's job in Beam: KinesisIO, one streaming parse of each record, and SpannerIO. */
public class KinesisToSpanner {
  public static void main(String[] args) {
    DatabaseId database = DatabaseId.of(System.getenv("SPANNER_DATABASE"));
    PipelineOptions options = PipelineOptionsFactory.fromArgs(args).create();
    options.as(GcpOptions.class).setProject(database.getInstanceId().getProject());
    options.as(GcpOptions.class).setCredentialFactoryClass(NoopCredentialFactory.class);
    AwsOptions aws = options.as(AwsOptions.class);
    aws.setEndpoint(URI.create(System.getenv("AWS_ENDPOINT_URL_KINESIS"))); // of every AWS service
    aws.setAwsRegion(Region.of(System.getenv("AWS_REGION")));
    aws.setAwsCredentialsProvider(EnvironmentVariableCredentialsProvider.create());

    Pipeline pipeline = Pipeline.create(options);
    pipeline.getCoderRegistry().registerCoderForClass(MutationGroup.class, new RowCoder());
    pipeline
        .apply(
            KinesisIO.read()
                .withStreamName(System.getenv("KINESIS_STREAM"))
                .withInitialPositionInStream(InitialPositionInStream.TRIM_HORIZON)
                // Within this lag it does not ask CloudWatch for the backlog.
                .withUpToDateThreshold(Duration.standardDays(1)))
        .apply(ParDo.of(new ToMutation(System.getenv("SPANNER_TABLE"))))
        .apply(
            SpannerIO.write()
                .withProjectId(database.getInstanceId().getProject())
                .withInstanceId(database.getInstanceId().getInstance())
                .withDatabaseId(database.getDatabase())
                .withEmulatorHost(System.getenv("SPANNER_EMULATOR_HOST")));
    pipeline.run().waitUntilFinish();
  }

  static class ToMutation extends DoFn<KinesisRecord, Mutation> {
    private static final JsonFactory JSON = new JsonFactory();
    private final String table;

    ToMutation(String table) {
      this.table = table;
    }

    @ProcessElement
    public void process(@Element KinesisRecord record, OutputReceiver<Mutation> out)
        throws IOException {
      Mutation.WriteBuilder row = Mutation.newInsertOrUpdateBuilder(table);
      try (JsonParser parser = JSON.createParser(record.getDataAsBytes())) {
        parser.nextToken();
        while (parser.nextToken() == JsonToken.FIELD_NAME) {
          ValueBinder<Mutation.WriteBuilder> column = row.set(parser.currentName());
          switch (parser.nextToken()) {
            case VALUE_NUMBER_INT -> column.to(parser.getLongValue());
            case VALUE_NUMBER_FLOAT -> column.to(parser.getDoubleValue());
            case VALUE_TRUE, VALUE_FALSE -> column.to(parser.getBooleanValue());
            default -> column.to(parser.getText()); // a timestamp travels as text too
          }
        }
      }
      out.output(row.build());
    }
  }
}
