/* Programs include this to learn of LTTng-UST's optional parts. None of them is here. */
