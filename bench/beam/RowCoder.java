import com.google.cloud.spanner.Mutation;
import com.google.cloud.spanner.Value;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Iterator;
import org.apache.beam.sdk.coders.AtomicCoder;
import org.apache.beam.sdk.io.gcp.spanner.MutationGroup;

/**
 * Encodes a group of one upsert. Rows pass between Flink's tasks several times inside SpannerIO,
 * and by default each pass costs a Java serialization.
 */
class RowCoder extends AtomicCoder<MutationGroup> {
  @Override
  public void encode(MutationGroup group, OutputStream stream) throws IOException {
    DataOutputStream out = new DataOutputStream(stream);
    Mutation row = group.primary();
    out.writeUTF(row.getTable());
    Iterator<String> columns = row.getColumns().iterator();
    for (Value value : row.getValues()) {
      switch (value.getType().getCode()) {
        case INT64 -> { out.write('i'); out.writeLong(value.getInt64()); }
        case FLOAT64 -> { out.write('f'); out.writeDouble(value.getFloat64()); }
        case BOOL -> { out.write('b'); out.writeBoolean(value.getBool()); }
        default -> { out.write('s'); out.writeUTF(value.getString()); }
      }
      out.writeUTF(columns.next());
    }
    out.write(0);
  }

  @Override
  public MutationGroup decode(InputStream stream) throws IOException {
    DataInputStream in = new DataInputStream(stream);
    Mutation.WriteBuilder row = Mutation.newInsertOrUpdateBuilder(in.readUTF());
    for (int kind; (kind = in.readByte()) != 0; ) {
      Value value =
          switch (kind) {
            case 'i' -> Value.int64(in.readLong());
            case 'f' -> Value.float64(in.readDouble());
            case 'b' -> Value.bool(in.readBoolean());
            default -> Value.string(in.readUTF());
          };
      row.set(in.readUTF()).to(value);
    }
    return MutationGroup.create(row.build());
  }
}
