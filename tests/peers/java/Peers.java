// Java's side of check_peers.py.

import cn.hutool.core.lang.Snowflake;
import com.github.f4b6a3.tsid.Tsid;
import com.github.f4b6a3.tsid.TsidFactory;
import java.util.Scanner;
import java.util.UUID;
import org.hibernate.id.uuid.CustomVersionOneStrategy;

public class Peers {
  static final Snowflake HUTOOL = new Snowflake(3, 17);

  static String parts(String format, String text) {
    if (format.equals("twitter")) {
      long id = Long.parseLong(text);
      long node = HUTOOL.getDataCenterId(id) * 32 + HUTOOL.getWorkerId(id);
      return HUTOOL.getGenerateDateTime(id) + " " + node + " " + (id & 4095);
    }
    if (format.equals("tsid/base32")) {
      Tsid id = Tsid.from(text);
      return id.getUnixMilliseconds() + " " + (id.toLong() >> 12 & 1023) + " " + (id.toLong() & 4095);
    }
    // Hibernate has no decoder. Its encoder, given the time that is read here, must write the same bits.
    UUID id = UUID.fromString(text);
    long low = id.getLeastSignificantBits(), unixMs = low << 2 >>> 18;
    if (CustomVersionOneStrategy.generateLeastSignificantBits(unixMs) >> 16 != low >> 16) throw new AssertionError(text);
    return unixMs + " " + (low & 0xffff) + " " + id.version();
  }

  static void report(String way, String format, Object id) {
    System.out.println(way + " " + format + " " + id + " " + parts(format, id.toString()));
  }

  public static void main(String[] arguments) {
    for (Scanner input = new Scanner(System.in); input.hasNext(); ) report("read", input.next(), input.next());
    TsidFactory tsids = TsidFactory.newInstance1024(513);
    CustomVersionOneStrategy hibernate = new CustomVersionOneStrategy();
    for (int i = 0; i < 100; i++) {
      report("made", "twitter", HUTOOL.nextId());
      report("made", "tsid/base32", tsids.create());
      report("made", "hibernate", hibernate.generateUUID(null));
    }
  }
}
