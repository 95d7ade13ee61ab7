from sqlalchemy import ForeignKey, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from rimeid.sqlalchemy import id_column

# The database is the one that PGHOST, PGUSER, PGPASSWORD and PGDATABASE name.
engine = create_engine("postgresql+psycopg://")


class Base(DeclarativeBase):
    pass


class Line(Base):
    __tablename__ = "shop_line"

    id: Mapped[int] = id_column()
    order_id: Mapped[int] = mapped_column(ForeignKey("shop_order.id"), index=True)
    product: Mapped[str]


class Order(Base):
    __tablename__ = "shop_order"

    id: Mapped[int] = id_column()
    customer: Mapped[str]
    lines: Mapped[list[Line]] = relationship(order_by=Line.id)


if __name__ == "__main__":
    Base.metadata.create_all(engine)
